// Reading and writing .npy and safetensors files, including format variants and corrupt files.
#include <math.h>
#include <string.h>

#include "tests/support/fixture.h"

static char bytes[1024];

static const char *write_npy(int version, const char *dict, const void *data, size_t size) {
  size_t start = version == 1 ? 10 : 12, length = strlen(dict);
  memset(bytes, 0, sizeof bytes);
  memcpy(bytes, (char[]){(char)0x93, 'N', 'U', 'M', 'P', 'Y', (char)version, 0, (char)length}, 9);
  memcpy(mempcpy(bytes + start, dict, length), data, size);
  return write_temporary_file("tensor.npy", bytes, start + length + size);
}

static const char *write_safetensors(const char *header, const void *data, size_t size) {
  uint64_t length = strlen(header);
  memcpy(mempcpy(mempcpy(bytes, &length, 8), header, length), data, size);
  return write_temporary_file("tensors.safetensors", bytes, 8 + length + size);
}

static void assert_reads_as(const char *path, const char *name, const float *expected, int count) {
  weft_file *file = nullptr;
  weft_tensor tensor;
  assert_ok(weft_file_open(path, &file));
  assert_ok(weft_file_read(file, name, &tensor));
  assert_int_equal(tensor.dtype, WEFT_FLOAT32);
  assert_int_equal(weft_shape_count(&tensor.shape), count);
  assert_int_equal((uintptr_t)tensor.data % sizeof(float), 0);
  assert_memory_equal(tensor.data, expected, count * sizeof(float));
  weft_file_close(file);
}

static void assert_unreadable(const char *path, const char *name, const char *cause) {
  weft_file *file = nullptr;
  weft_tensor tensor;
  assert_true(weft_file_open(path, &file) || weft_file_read(file, name, &tensor));
  weft_file_close(file);
  assert_contains(weft_last_error(), path);
  assert_contains(weft_last_error(), cause);
}

TEST(test_npy_each_variant_reads_same_values) {
  const float rows[] = {1, 2, 3, -4, 0.5F, 6};
  const struct {
    int version;
    const char *dict;
    const void *data;
    size_t size;
  } variants[] = {
      {1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n", rows, 24},
      {2, "{'shape': (2L, 3L), 'descr': '<f4', 'fortran_order': False}\n", rows, 24},
      {3, "{\"descr\":\"<f4\",\"fortran_order\":True,\"shape\":(2,3)}\n",
       (float[]){1, -4, 2, 0.5F, 3, 6}, 24},
      {1, "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }\n",
       (double[]){1, 2, 3, -4, 0.5, 6}, 48},
      {1, "{'descr': '>f2', 'fortran_order': False, 'shape': (6,), }\n",
       "\x3c\0\x40\0\x42\0\xc4\0\x38\0\x46\0", 12},
  };
  for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
    assert_reads_as(
        write_npy(variants[i].version, variants[i].dict, variants[i].data, variants[i].size), "",
        rows, 6);
}

TEST(test_safetensors_16_bit_floats_convert_to_float32) {
  const char *path = write_safetensors(
      "{\"__metadata__\":{\"format\":\"pt\"},"
      "\"half\":{\"dtype\":\"F16\",\"shape\":[3],\"data_offsets\":[0,6]},"
      "\"mask\":{\"dtype\":\"I16\",\"shape\":[1],\"data_offsets\":[10,12]},"
      "\"brain\\ud83e\\udde0\":{\"dtype\":\"BF16\",\"shape\":[2],\"data_offsets\":[6,10]}} ",
      (uint16_t[]){0x0001, 0x7BFF, 0xFC00, 0x3F80, 0xC020, 0}, 12);
  assert_reads_as(path, "half", (float[]){0x1p-24F, 65504, -INFINITY}, 3);
  assert_reads_as(path, "brain\xf0\x9f\xa7\xa0", (float[]){1, -2.5F}, 2);
  assert_unreadable(path, "mask", "type I16");
  assert_unreadable(path, "halve", "did you mean 'half'");
}

TEST(test_tensor_file_round_trip_preserves_tensors) {
  const weft_tensor tensors[] = {
      {"a \"b\"\n", WEFT_INT64, {2, {1, 2}}, (int64_t[]){INT64_MIN, 5}},
      {"bytes", WEFT_UINT8, {1, {3}}, "xyz"},
      {"scalar", WEFT_FLOAT32, {0}, (float[]){2}},
      {"empty", WEFT_INT32, {2, {0, 4}}, ""},
  };
  for (int i = 0; i < 8; i++) {
    const weft_tensor *written = &tensors[i % 4];
    weft_file *file = nullptr;
    weft_tensor read;
    assert_ok(weft_file_open(i < 4 ? write_temporary_tensors("all.safetensors", tensors, 4)
                                   : write_temporary_tensors("one.npy", written, 1),
                             &file));
    assert_ok(weft_file_read(file, i < 4 ? written->name : "", &read));
    assert_int_equal(read.dtype, written->dtype);
    assert_int_equal(read.shape.rank, written->shape.rank);
    assert_memory_equal(read.shape.dims, written->shape.dims, sizeof read.shape.dims);
    assert_memory_equal(read.data, written->data,
                        weft_shape_count(&read.shape) * weft_dtype_size(read.dtype));
    weft_file_close(file);
  }
}

TEST(test_tensor_file_corrupt_or_unsupported_reports_cause) {
  static const char *const entries[][2] = {
      {"[2],\"data_offsets\":[0,8]}", "truncated"},
      {"[2],\"data_offsets\":[0,4]}", "does not match"},
      {"[4611686018427387904,4],\"data_offsets\":[0,0]}", "does not match"},
      {"[-1],\"data_offsets\":[0,4]}", "does not match"},
      {"[0],\"data_offsets\":[0,0]}", "trailing bytes"},
      {"[1],\"data_offsets\":[4,0]}", "malformed"},
      {"[1],\"data_offsets\":[0,4]},\"a\":{}", "duplicate"},
      {"[1,1,1,1,1,1,1,1,1],\"data_offsets\":[0,4]}", "more than 8 axes"},
  };
  for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
    const char *header = format_text("{\"a\":{\"dtype\":\"F32\",\"shape\":%s}", entries[i][0]);
    assert_unreadable(write_safetensors(header, "1234", 4), "a", entries[i][1]);
  }
  assert_unreadable(write_npy(1, "{'descr':'<f4','fortran_order':False,'shape':(2,)}", "1234", 4),
                    "", "truncated");
  assert_unreadable(write_npy(1, "{'descr':'|O','fortran_order':False,'shape':(2,)}", "1234", 4),
                    "", "type |O");
  assert_unreadable(write_npy(9, "{}", "", 0), "", "version 9");
  assert_unreadable(write_temporary_text("empty", ""), "", "empty");
  assert_unreadable(write_temporary_text("model.pt", "PK\3\4 and so on"), "", "zip archive");
  assert_unreadable(write_temporary_text("lfs", "version https://git-lfs.github.com/"), "",
                    "Git LFS");
  assert_unreadable(write_temporary_text("page", "<!doctype html>"), "", "not a safetensors");
  assert_unreadable("graphs", "", "not a regular file");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_npy_each_variant_reads_same_values),
      cmocka_unit_test(test_safetensors_16_bit_floats_convert_to_float32),
      cmocka_unit_test(test_tensor_file_round_trip_preserves_tensors),
      cmocka_unit_test(test_tensor_file_corrupt_or_unsupported_reports_cause),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
