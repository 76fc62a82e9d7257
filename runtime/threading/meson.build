sources += files(
  'event_counter.c',
  'runtime.c',
  'thread_pool.c',
  'topology.c',
)
