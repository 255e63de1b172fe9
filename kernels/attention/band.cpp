#include "kernels/attention/band.hpp"

#include <limits>

namespace tilesim::kernels {
namespace {

/// How many pairs have j - i <= bound.
Index pairs_up_to(Index bound, Index queries, Index keys) {
  const Index first_seeing = std::clamp<Index>(-bound, 0, queries);
  const Index first_seeing_all = std::clamp(keys - 1 - bound, first_seeing, queries);
  const Index rising = first_seeing_all - first_seeing;
  return checked_add(checked_mul(rising, first_seeing + first_seeing_all + 2 * bound + 1) / 2,
                     checked_mul(queries - first_seeing_all, keys));
}

}  // namespace

Band Band::causal(Index first_position, std::optional<Index> window) {
  return {window ? std::optional(first_position - *window + 1) : std::nullopt, first_position};
}

Band Band::from(Index query, Index key) const {
  Band moved = *this;
  if (earliest) *moved.earliest += query - key;
  if (latest) *moved.latest += query - key;
  return moved;
}

Band Band::within(Index queries, Index keys) const {
  Band needed = *this;
  if (earliest && *earliest <= 1 - queries) needed.earliest.reset();
  if (latest && *latest >= keys - 1) needed.latest.reset();
  return needed;
}

Interval Band::keys_seen(Index queries, Index keys) const {
  const Index begin = std::clamp<Index>(earliest.value_or(0), 0, keys);
  return {begin, (latest ? std::clamp(*latest + queries, begin, keys) : keys) - begin};
}

Coverage Band::coverage(Index queries, Index keys) const {
  if (keys_seen(queries, keys).extent == 0) return Coverage::None;
  return within(queries, keys).hides_any() ? Coverage::Some : Coverage::All;
}

Index Band::visible_pairs(Index queries, Index keys) const {
  return pairs_up_to(latest.value_or(keys), queries, keys) -
         (earliest ? pairs_up_to(*earliest - 1, queries, keys) : 0);
}

std::vector<Expr> Band::edges(const Expr& key, Index group) const {
  std::vector<Expr> rows;
  if (latest) rows.push_back((key - static_cast<double>(*latest)) * static_cast<double>(group));
  if (earliest) rows.push_back((key - static_cast<double>(*earliest - 1)) * static_cast<double>(group));
  return rows;
}

Expr Band::applied(const Expr& score, const Expr& row, const std::vector<Expr>& edges) const {
  const Expr too_late = call(Fn::Less, row, edges.front());
  const Expr too_early = call(Fn::GreaterEqual, row, edges.back());
  const Expr hidden = !earliest ? too_late : !latest ? too_early : call(Fn::Or, too_late, too_early);
  return select(hidden, -std::numeric_limits<double>::infinity(), score);
}

}  // namespace tilesim::kernels
