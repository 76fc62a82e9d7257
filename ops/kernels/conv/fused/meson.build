kernel_sources += files(
  'chain.c',
  'chain_plan.c',
)
