#pragma once

template <class T> __aicore__ T Ceiling(T a, T b) { return (a + b - 1) / b; }
