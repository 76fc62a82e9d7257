sources += files(
  'argmax.c',
  'reduce.c',
)
