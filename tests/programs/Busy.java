import java.lang.management.ManagementFactory;

/** Keeps one method hot for about a second and a half. */
public class Busy {
    static int total;

    static int hotLoop(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 31 + (sum >> 3) + i;
        return sum;
    }

    public static void main(String[] args) {
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < 1_500_000_000L)
            total ^= hotLoop(2_000_000);
    }
}
