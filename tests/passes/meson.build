library_tests += {
  'dumps': files('test_dumps.c', 'dumps.c', '../ops/random_graph.c'),
  'edits': files('test_edits.c', 'dumps.c'),
  'layout': files('test_layout.c', 'dumps.c'),
  'pipeline': files('test_pipeline.c', 'dumps.c'),
  'rewrites': files('test_rewrites.c'),
  'verifier': files('test_verifier.c'),
}
