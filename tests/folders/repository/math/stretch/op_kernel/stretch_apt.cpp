#include "stretch.cpp"
