// Ends with status 1 unless a dense product is right and a sparse system is solved.
#define VIENNACL_WITH_OPENCL
#include <cmath>
#include <iostream>
#include <map>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/matrix.hpp>

constexpr unsigned N = 90 * SCALE;

static void expect(const char *label, double error) {
    if (!(error < 1e-6)) {
        std::cerr << label << ": differs by " << error << "\n";
        std::exit(1);
    }
    std::cout << label << ": agrees\n";
}

static double dense_error() {
    std::vector<std::vector<double>> a(N, std::vector<double>(N)), square = a;
    for (unsigned i = 0; i < N * N; i++) a[i / N][i % N] = std::sin(i);
    viennacl::matrix<double> on_device(N, N);
    viennacl::copy(a, on_device);
    viennacl::matrix<double> product = viennacl::linalg::prod(on_device, on_device);
    viennacl::copy(product, square);
    double error = 0;
    for (unsigned i = 0; i < N * N; i++) {
        for (unsigned k = 0; k < N; k++) square[i / N][i % N] -= a[i / N][k] * a[k][i % N];
        error += std::abs(square[i / N][i % N]);
    }
    return error;
}

// The second difference of x is -1, and x is 0 beyond both ends, so x is a parabola.
static double sparse_error() {
    std::vector<std::map<unsigned, double>> rows(N);
    for (unsigned i = 0; i < N; i++) {
        rows[i][i] = 2;
        if (i > 0) rows[i][i - 1] = rows[i - 1][i] = -1;
    }
    viennacl::compressed_matrix<double> matrix;
    viennacl::copy(rows, matrix);
    viennacl::vector<double> ones = viennacl::scalar_vector<double>(N, 1);
    viennacl::vector<double> solution = viennacl::linalg::solve(matrix, ones, viennacl::linalg::cg_tag(1e-12, 2 * N));
    std::vector<double> x(N);
    viennacl::copy(solution, x);
    double error = 0;
    for (unsigned i = 0; i < N; i++) error += std::abs(x[i] - (i + 1.0) * (N - i) / 2);
    return error;
}

int main() {
    expect("dense product", dense_error());
    expect("conjugate gradients", sparse_error());
}
