#include "models/models.h"

#include <string.h>

/* clang-format off */
#define ARCHITECTURES(X) \
    X(aasist) \
    X(campplus) \
    X(ecapa_tdnn) \
    X(eres2net) \
    X(pyannet) \
    X(rawnet2) \
    X(redimnet2) \
    X(titanet) \
    X(wav2vec2) \
    X(wav2vec2_age_gender) \
    X(wav2vec2_emotion) \
    X(wavlm_xvector) \
    X(wespeaker_resnet34) \
    X(xvector)
/* clang-format on */

#define DECLARE(name) extern const vd_architecture vd_##name;
ARCHITECTURES(DECLARE)

const vd_architecture * vd_find_architecture(const char * name) {
#define ADDRESS(name) &vd_##name,
    const vd_architecture * const all[] = {ARCHITECTURES(ADDRESS)};
    for (int i = 0; i < VD_COUNT(all); i++)
        if (!strcmp(all[i]->name, name)) return all[i];
    return NULL;
}
