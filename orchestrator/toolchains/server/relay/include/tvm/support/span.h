// Stands in for the one header that the wheel of TVM 0.19 lacks. A source tree's own comes first.
// Only the ahead-of-time executor reads a span, and that is not built.
#pragma once

namespace tvm::support {

template <class Element, class Value>
struct Span {
  Span(Element*, Element*) {}
};

}  // namespace tvm::support
