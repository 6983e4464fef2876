/* Runs the exported controller, and says whether the proof covers each state. */
#include <stdio.h>

#include "cruise.h"

int main(void) {
    const float states[2][2] = {{8.0f, 5.0f}, {25.0f, 0.0f}};
    for (int k = 0; k < 2; k++) {
        float acceleration;
        cruise_forward(states[k], &acceleration);
        printf("gap %g, closing %g: %.1f, %s\n", states[k][0], states[k][1], acceleration,
               cruise_in_proved_region(states[k]) ? "proved" : "nothing claimed");
    }
    return 0;
}
