backward_weights = files('backward_weights_fixture.c', '../../reference/filter_gradient.c')
kernel_tests += {
  'backward_weights': files('test_backward_weights.c', 'backward_weights_benchmark.c') +
    backward_weights,
  'chains': files('test_chains.c', 'layer.c'),
  'direct': files('test_direct.c'),
  'error_locality': files('test_error_locality.c') + backward_weights,
  'winograd': files('test_winograd.c'),
  'winograd_errors': files('test_winograd_errors.c'),
  'zero_skipping': files('test_zero_skipping.c', 'layer.c'),
}
