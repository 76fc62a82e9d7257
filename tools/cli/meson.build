cli_sources += files(
  'checkpoint.c',
  'classes.c',
  'dataset.c',
  'flags.c',
  'image_loader.c',
  'job.c',
  'output_paths.c',
  'ranks.c',
  'read_file.c',
  'scores.c',
  'summary.c',
)
subdir('commands')
subdir('image')
