#include <tilesim/op_package.hpp>

DEF_OP_PACKAGE("Example")
