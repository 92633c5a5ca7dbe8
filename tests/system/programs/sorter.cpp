// C++ whose work is all inlined from the standard library's headers.
#include <numeric>
#include <vector>

#include "burn.h"

namespace shop
{
template <typename T> __attribute__((noinline)) T total(const std::vector<T> &prices)
{
	return std::accumulate(prices.begin(), prices.end(), T{}); /* CALL */
}
} // namespace shop

int main()
{
	std::vector<double> prices(1000000, 1.5);
	double sum = 0;

	while (cpu_seconds() < 0.4)
		prices[0] = sum = shop::total(prices);
	return sum < 0;
}
