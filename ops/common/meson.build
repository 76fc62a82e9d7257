sources += files(
  'layouts.c',
  'shape_rules.c',
  'window.c',
)
