/* Compiled once for each instruction set, which VD_ISA names. The headers hold the kernels. */
#include "kernels/attention.h"
#include "kernels/conv.h"
#include "kernels/filterbank.h"
#include "kernels/pixelwise.h"
#include "kernels/recurrent.h"
#include "kernels/timewise.h"

#define TABLE(isa) TABLE_(isa)
#define TABLE_(isa) const vd_kernels vd_kernels_##isa
#define NAME(isa) NAME_(isa)
#define NAME_(isa) #isa

TABLE(VD_ISA) = {
    .name = NAME(VD_ISA),
    .pack_filter = pack_filter,
    .conv = {plan_conv, conv_task},
    .map = {plan_map, map_task},
    .channel_norm = {plan_channel_norm, channel_norm_task},
    .time_norm = {plan_time_norm, time_norm_task},
    .max_pool = {plan_max_pool, max_pool_task},
    .mean = {plan_mean, mean_task},
    .statistics = {plan_statistics, statistics_task},
    .recurrent = {plan_recurrent, recurrent_task},
    .attention = {plan_attention, attention_task},
    .filterbank = {plan_filterbank, filterbank_task},
};
