// Stands for a header of a SYCL implementation.
template <class T> struct View {
    global T *data;
    T get(int index) const { return data[index]; }
};
