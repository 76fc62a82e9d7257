kernel_sources += files(
  'contiguous.c',
  'gemv.c',
  'macrokernel.c',
  'packing.c',
  'skinny_gemm.c',
  'zero_skipping.c',
)
