#include <stdio.h>

#include "core/scale.h"

int main(int count, char **words) {
    FILE *file = count > 1 ? fopen(words[1], "r") : NULL;
    if (!file) {
        return 1;
    }
    const int agrees = fgetc(file) == '0' + factor();
    fclose(file);
    puts(agrees ? "the file agrees" : "the file differs");
    return !agrees;
}
