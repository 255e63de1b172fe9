#pragma once

#include "sim/migrate/registration.hpp"
#include "sim/migrate/review.hpp"

namespace tilesim::sim {

struct NewProperties {
  const Source* source = nullptr;
  std::string text;
  Edit edit;
};

/// The DEF_TENSOR_PROPERTIES that state what all of an op's implementations agree on, after the last of them.
/// Refuses, with the reason, registrations that do not settle that.
NewProperties imply_properties(const std::vector<Registration>& registrations);

}  // namespace tilesim::sim
