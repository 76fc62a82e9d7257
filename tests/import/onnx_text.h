// ONNX files from a few lines of text, encoded here and not by the importer's schema.
//
//   opset 13                                  (17 if it is left out)
//   ir 3                                      (the IR version; 8 if it is left out)
//   in x batch,3 [TYPE]                       (a shape of - is a scalar's; TYPE is ONNX's number)
//   floats w 2,3 1,2,3,4,5,6                  (or ints, or doubles; a short list repeats)
//   external w 2,3 LOCATION OFFSET
//   Conv x,w y @NAME pads=[1,1] group=2 alpha=0.5 mode=edge
//   out y
//
// An op may be DOMAIN.Op. %XX is the byte XX, in any name.
#pragma once

#include "tests/support/runner.h"

// They last until the next call.
weft_bytes onnx_bytes(const char *text);
// A temporary file of this name.
const char *onnx_file(const char *name, const char *text);

// Runs `weft run` with these arguments, and reads one of the outputs, which lasts until the next
// call.
weft_tensor output_of_run(const char *output, const char *arguments);
// As "2,3".
const char *shape_of(weft_tensor tensor);
