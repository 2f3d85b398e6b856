#include "support/elements.h"

int64_t ElementsOf(const gert::Shape& shape) { return shape.GetShapeSize(); }
