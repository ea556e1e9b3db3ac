# What a compiled kernel is written against: `from fastsvm.compiled cimport ...`.
#
# A kernel is a `cdef api` function of the type below, wrapped in `fastsvm.CompiledKernel`. x and z
# are two dense rows of `size` features. It must be symmetric in them and safe to call from many
# threads at once. To report a failure, it returns NaN.

ctypedef double (*kernel_function)(
    const double* x, const double* z, Py_ssize_t size, const double* parameters
) noexcept nogil


cdef inline double dot(const double* x, const double* z, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += x[i] * z[i]
    return total


cdef inline double squared_distance(
    const double* x, const double* z, Py_ssize_t size
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += (x[i] - z[i]) * (x[i] - z[i])
    return total
