sources += files(
  'activation.c',
  'arithmetic.c',
  'cast.c',
  'elementwise.c',
  'integer.c',
)
