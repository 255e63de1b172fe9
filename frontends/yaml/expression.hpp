#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tilesim::frontends {

/// Whether the text uses a `$name`, or is arithmetic on whole numbers.
bool is_expression(std::string_view text);

/// Evaluates, with Python's syntax and precedence: + - * / // %, comparisons, and, or, not, A if TEST else B.
/// `/` must leave no remainder. Operands are numbers, words and `$names`, whose text `lookup` gives.
std::string evaluate_expression(std::string_view text,
                                const std::function<std::string(const std::string&)>& lookup);

/// A flag's value, or whether a whole number is not zero.
bool is_true(std::string_view text);

/// Letters, digits and '_'.
bool is_identifier(std::string_view text);

}  // namespace tilesim::frontends
