#include <stdio.h>
#include <string.h>

#include "core/scale.h"

int main(int count, char **words) {
    if (count > 1 && strcmp(words[1], "--verify") == 0) {
        return scale(21) != 21 * factor();
    }
    printf("%s multiplies by %d\n", __FILE__, factor());
    return 0;
}
