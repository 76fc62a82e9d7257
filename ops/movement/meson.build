sources += files(
  'broadcast.c',
  'concat.c',
  'copy.c',
  'gather.c',
  'pad.c',
  'reshape.c',
  'resize.c',
  'slice.c',
  'transpose.c',
)
