// See shop.py.
package shop;

import java.io.DataInputStream;
import java.io.File;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

public class Shop {
    static long sink;

    public static void spin() {
        long total = sink;
        for (long number = 0; number < 1000000; number++) { /* LOOP */
            total = (total + number * number) % 1000003; /* HOT */
        }
        sink = total;
    }

    static class Invoice {
        void render() {
            spin(); /* CALL */
        }
    }

    static native void callNative();
    static void weigh() { spin(); }
    static void callback() { callNative(); }
    static void inThread() { spin(); }
    static void gr\u00f6\u00dfe() { spin(); }
    static void even(Runnable made) { made.run(); }
    static void odd(Runnable made) { made.run(); }

    static void deep(int depth) {
        if (depth > 0) {
            deep(depth - 1);
        } else {
            spin();
        }
    }

    static void inVirtualThread() {
        Thread.yield();
        spin();
    }

    public static class Made000000 implements Runnable {
        @Override
        public void run() { spin(); }
    }

    /** Makes a class with the number in its name, which can be unloaded when its object is gone. */
    static class Maker extends ClassLoader {
        Runnable make(int number) throws Exception {
            InputStream file = Shop.class.getResourceAsStream("Shop$Made000000.class");
            byte[] bytes = new byte[file.available()];
            new DataInputStream(file).readFully(bytes);
            file.close();
            String digits = Integer.toString(1000000 + number % 1000000).substring(1);
            bytes = new String(bytes, StandardCharsets.ISO_8859_1)
                .replace("Made000000", "Made" + digits).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> made = defineClass(null, bytes, 0, bytes.length);
            return (Runnable) made.getConstructor().newInstance();
        }
    }

    static void recycle(int number) throws Exception {
        if (number % 2 == 0) {
            even(new Maker().make(number));
        } else {
            odd(new Maker().make(number));
        }
    }

    static void startVirtualThread(Runnable work) throws Exception {
        try {
            Object thread = Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
            ((Thread) thread).join();
        } catch (NoSuchMethodException beforeJava21) {
            return;
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.load(new File("shop.node").getAbsolutePath());
        for (int number = 0;; number += 3) {
            new Invoice().render();
            callback();
            deep(200);
            gr\u00f6\u00dfe();
            Runnable lambda = () -> spin();
            lambda.run();
            Thread thread = new Thread(Shop::inThread);
            thread.start();
            thread.join();
            startVirtualThread(Shop::inVirtualThread);
            for (int made = number; made < number + 3; made++) {
                recycle(made);
            }
            System.gc();
        }
    }
}
