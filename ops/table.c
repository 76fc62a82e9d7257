// Lists every op family, in the order of the manual's table of ops, and every kernel family.
#include "ops/table.h"

extern const weft_op activation_ops[], arithmetic_ops[], batch_matmul_ops[], batch_norm_ops[],
    gather_ops[], conv_ops[], pad_ops[], slice_ops[], concat_ops[], broadcast_ops[], gradient_ops[],
    resize_ops[], loss_ops[], argmax_ops[], cast_ops[], lrn_ops[], optimizer_ops[], matmul_ops[],
    pool_ops[], transpose_ops[], reduce_ops[], reshape_ops[];

const weft_op *const op_families[] = {
    conv_ops,      pool_ops,         lrn_ops,     batch_norm_ops, arithmetic_ops, activation_ops,
    matmul_ops,    reduce_ops,       reshape_ops, pad_ops,        slice_ops,      concat_ops,
    broadcast_ops, transpose_ops,    loss_ops,    argmax_ops,     cast_ops,       resize_ops,
    gradient_ops,  batch_matmul_ops, gather_ops,  optimizer_ops,  nullptr,
};

const char *const kernel_families[] = {"direct", "depthwise", "dense", "winograd",
                                       "chain",  "onednn",    nullptr};
