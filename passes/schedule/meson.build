sources += files(
  'memory.c',
  'occupancy.c',
  'place.c',
  'schedule.c',
)
