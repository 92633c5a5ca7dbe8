// C++ whose work is all inlined from the standard library's headers.
#include <numeric>
#include <vector>

namespace shop
{
template <typename T> __attribute__((noinline)) T total(const std::vector<T> &prices)
{
	return std::accumulate(prices.begin(), prices.end(), T{}); /* CALL */
}
} // namespace shop

int main()
{
	return shop::total(std::vector<double>(300, 1.5)) < 0;
}
