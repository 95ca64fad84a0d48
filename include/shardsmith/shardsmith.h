#pragma once

#include "shardsmith/array.h"
#include "shardsmith/compat.h"
#include "shardsmith/dataset.h"
#include "shardsmith/error.h"
#include "shardsmith/exports.h"
#include "shardsmith/inspect.h"
#include "shardsmith/pack.h"
#include "shardsmith/runtime.h"
#include "shardsmith/sample.h"
#include "shardsmith/tensor.h"
#include "shardsmith/tokenizer.h"
