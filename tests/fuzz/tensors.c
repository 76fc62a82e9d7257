// Fuzzes the .npy and safetensors readers. The first bytes of the input select the format.
#include "runtime/formats/tensor_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  weft_file *file = nullptr;
  if (!size || !file_open("tensors", (weft_bytes){data, size}, &file)) return 0;
  for (size_t i = 0; i < weft_file_count(file); i++) {
    weft_tensor tensor;
    if (weft_file_read(file, weft_file_name(file, i), &tensor) != WEFT_OK) continue;
    for (size_t offset = 0; offset < get_tensor_bytes(&tensor.shape, tensor.dtype); offset++)
      (void)((const volatile char *)tensor.data)[offset];
  }
  weft_file_close(file);
  return 0;
}
