# cython: cdivision=True
# A compiled kernel. Build it with `cythonize -i cauchy_kernel.pyx`, and use it as
# `SVC(kernel=CompiledKernel("cauchy_kernel", "cauchy", [gamma]))`.

from fastsvm.compiled cimport kernel_function, squared_distance


cdef api double cauchy(
    const double* x, const double* z, Py_ssize_t size, const double* parameters
) noexcept nogil:
    """1 / (1 + gamma ‖x - z‖²)"""
    return 1 / (1 + parameters[0] * squared_distance(x, z, size))


cdef kernel_function _check = cauchy  # does not compile if the signature is wrong
