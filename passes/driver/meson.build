sources += files(
  'pass_manager.c',
  'restore.c',
  'resume.c',
)
