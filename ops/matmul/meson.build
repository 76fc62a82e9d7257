sources += files(
  'batch_matmul.c',
  'matmul.c',
  'skinny_gemm.c',
)
