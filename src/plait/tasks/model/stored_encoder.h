#pragma once

#include "plait/io/model_folder.h"
#include "plait/io/settings.h"
#include "plait/recipe/vocabularies.h"

// What a model folder says of its pretrained encoder.
namespace plait {

// Without the subwords, which are a part of their own.
io::Value value_of(const Pretrained& encoder);
Pretrained parse_pretrained(io::Settings settings, const io::ModelPart& subwords);

}  // namespace plait
