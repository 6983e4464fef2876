/* Runs the exported controller on codes, and then on metres. */
#include <stdio.h>

#include "cruise.h"

int main(void) {
    const int8_t codes[2] = {-29, -99};
    int8_t answer;
    cruise_forward_codes(codes, &answer);
    printf("codes %d and %d: %d\n", codes[0], codes[1], answer);

    const float state[2] = {25.0f, 0.5f};
    float acceleration;
    cruise_forward(state, &acceleration);
    printf("gap %g, closing %g: %.3f, %s\n", state[0], state[1], acceleration,
           cruise_in_proved_region(state) ? "proved" : "nothing claimed");
    return 0;
}
