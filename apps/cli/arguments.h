#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "plait/core/device.h"
#include "plait/core/number_format.h"
#include "plait/serve/server.h"
#include "plait/tasks/distill.h"

namespace plait::cli {

enum class Command : uint8_t {
  print_message,
  train,
  crossval,
  distill,
  eval,
  predict,
  serve,
  inspect,
  import_model,
  quantize,
  export_onnx
};

struct Arguments {
  Command command = Command::print_message;
  std::string message;  // the help, the version or the default recipe
  TrainOptions train;
  DistillOptions distill;
  EvaluateOptions evaluate;
  PredictOptions predict;
  ServeOptions serve;
  std::filesystem::path token_file;
  std::filesystem::path model;
  std::filesystem::path file = "-";
  std::string checkpoint;     // of import
  std::filesystem::path out;  // of import, quantize and export
  NumberFormat quantize_to = NumberFormat::int8;
  bool overwrite = false;
  corpus::ReadOptions reading;  // of `file`
  bool json = false;
  bool columns = false;
  int threads = 0;  // 0 for the default
  Device device = Device::cpu;
};

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Arguments parse_arguments(int count, const char* const* values);

}  // namespace plait::cli
