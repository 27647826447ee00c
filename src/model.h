#pragma once

#include "models/models.h"

struct vd_model {
    const vd_architecture * architecture;
    vd_device device;
    vd_weights weights;
};
