sources += files(
  'execution_plan.c',
  'initializer.c',
  'input_bindings.c',
  'inspection.c',
  'model.c',
  'packed_weights_cache.c',
  'program.c',
  'request.c',
  'sample_independence.c',
  'session.c',
  'steps.c',
  'weight_loader.c',
)
