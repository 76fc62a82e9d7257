library_tests += {
  'bad_nodes': files('test_bad_nodes.c'),
  'dtypes': files('test_dtypes.c'),
  'edge_cases': files('test_edge_cases.c'),
  'fill_values': files('test_fill_values.c'),
  'gradients': files('test_gradients.c'),
  'random_graphs': files('test_random_graphs.c', 'random_graph.c'),
  'singular_points': files('test_singular_points.c'),
}
