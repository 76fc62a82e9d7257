sources += files(
  'checkpoint.c',
  'state.c',
  'train_section.c',
  'trainer.c',
  'variables.c',
)
