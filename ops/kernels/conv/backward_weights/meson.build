kernel_sources += files(
  'depthwise.c',
  'direct.c',
  'indirection_buffer.c',
  'outer_product.c',
  'reduction.c',
  'winograd.c',
  'winograd_guard.c',
  'winograd_plan.c',
  'winograd_transform.c',
  'write_back.c',
)
