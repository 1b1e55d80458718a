// Prints what the ABI depends on: values, layouts, and the shape of each function's parameters.
#include <cstddef>
#include <cstdio>
#include <type_traits>

template <class T, class = void> constexpr size_t size_if_known = 0;
template <class T>
constexpr size_t
    size_if_known<T, std::enable_if_t<std::is_object_v<T>, decltype(void(sizeof(T)))>> = sizeof(T);

// A pointer is shown with the size of what it points to, or 0 if that is opaque.
template <class T> void print_shape()
{
    if constexpr (std::is_pointer_v<T>)
        printf(" *%zu", size_if_known<std::remove_pointer_t<T>>);
    else
        printf(" %s%zu",
               std::is_class_v<T>            ? "struct"
               : std::is_floating_point_v<T> ? "float"
                                             : "int",
               sizeof(T));
}

template <class Result, class... Parameters>
void print_function(const char *name, Result (*)(Parameters...))
{
    printf("%s", name);
    print_shape<Result>();
    (print_shape<Parameters>(), ...);
    puts("");
}

#define VALUE(name) printf("%s %lld\n", #name, (long long)(name));
#define TYPE(type) printf("%s %zu\n", #type, sizeof(type));
#define MEMBER(type, member) \
    printf("%s.%s %zu %zu\n", #type, #member, offsetof(type, member), sizeof(((type *)0)->member));
#define FUNCTION(name) print_function(#name, (decltype(&name))nullptr);
