sources += files(
  'arena.c',
  'cgroup.c',
  'dtype.c',
  'error.c',
  'memory_limit.c',
  'name_map.c',
  'pages.c',
  'tensor.c',
)
