// Draws a 1 and has it classified: hello graphs/digits.yaml
#include <stdio.h>
#include <weft.h>

int main(int argc, char **argv) {
  float pixels[8][8] = {{0}};
  for (int row = 0; row < 8; row++) pixels[row][3] = pixels[row][4] = 16;
  weft_tensor image = {"image", WEFT_FLOAT32, {4, {1, 8, 8, 1}}, pixels}, probabilities;
  weft_runtime *runtime = NULL;
  weft_model *model = NULL;
  weft_session *session = NULL;
  bool failed = weft_runtime_create(NULL, &runtime) ||
                weft_model_load(runtime, argc > 1 ? argv[1] : "digits.yaml", NULL, &model) ||
                weft_session_create(model, &session) || weft_session_set_input(session, &image) ||
                weft_session_run(session) ||
                weft_session_output(session, "probabilities", &probabilities);
  if (failed) fprintf(stderr, "%s\n", weft_last_error());
  if (!failed) printf("The chance that it is a 1: %.2f\n", ((const float *)probabilities.data)[1]);
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
  return failed;
}
