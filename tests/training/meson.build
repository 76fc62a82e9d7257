library_tests += {
  'step_memory': files('test_step_memory.c'),
  'step_optimizers': files('test_step_optimizers.c'),
  'step_filters': files('test_step_filters.c'),
  'step_plans': files('test_step_plans.c'),
}
