// Ends with status 1 unless each algorithm gives what its twin in the standard library does.
#include <algorithm>
#include <boost/compute/algorithm.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/lambda.hpp>
#include <iostream>
#include <numeric>
#include <random>

namespace compute = boost::compute;

static void expect(const char *label, const compute::vector<int> &got, const std::vector<int> &wanted) {
    std::vector<int> values(wanted.size());
    compute::copy_n(got.begin(), values.size(), values.begin());
    if (values != wanted) {
        std::cerr << label << ": differs\n";
        std::exit(1);
    }
    std::cout << label << ": agrees\n";
}

int main() {
    std::mt19937 random(1);
    std::vector<int> numbers(20000 * SCALE * SCALE), wanted(numbers.size());
    std::generate(numbers.begin(), numbers.end(), [&] { return int(random() % 2001) - 1000; });
    compute::vector<int> input(numbers.begin(), numbers.end()), output(numbers.size());

    compute::inclusive_scan(input.begin(), input.end(), output.begin());
    std::partial_sum(numbers.begin(), numbers.end(), wanted.begin());
    expect("scan", output, wanted);

    compute::reduce(input.begin(), input.end(), output.begin());
    expect("reduce", output, {wanted.back()});

    compute::copy_if(input.begin(), input.end(), output.begin(), compute::lambda::_1 > 500);
    wanted.erase(std::copy_if(numbers.begin(), numbers.end(), wanted.begin(), [](int n) { return n > 500; }), wanted.end());
    expect("copy_if", output, wanted);

    compute::sort(input.begin(), input.end());
    std::sort(numbers.begin(), numbers.end());
    expect("sort", input, numbers);
}
