# A user's C project, with a generated one beside it in linear/.
cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES C)

add_compile_options(-Wall -Wextra -Wshadow -Werror)
add_subdirectory(linear)
add_executable(user main.c)
set_target_properties(user PROPERTIES C_STANDARD 99)
target_compile_options(user PRIVATE -pedantic)
target_link_libraries(user PRIVATE linear_op)
