import java.io.File;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.bytedeco.javacpp.BytePointer;
import org.nd4j.linalg.api.buffer.DataBuffer;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.compression.CompressionAlgorithm;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.serde.binary.BinarySerde;

/**
 * Has ND4J write and read files: one answer on standard output for each tab-separated line of
 * standard input. It compiles against every version, so it never names a type that changed.
 */
@SuppressWarnings("deprecation")
public class Nd4jFiles {
    public static void main(String[] args) throws Exception {
        for (String line : new String(System.in.readAllBytes()).lines().toList()) {
            String[] job = line.split("\t", -1);
            try {
                System.out.println(switch (job[0]) {
                    case "write" -> write(new File(job[1]), job[2], ints(job[3]), job[4], job[5], job[6]);
                    case "read" -> read(new File(job[1]), job[2]);
                    case "algorithm" -> algorithm(job[1]);
                    default -> throw new AssertionError(line);
                });
            } catch (Exception refusal) {
                System.out.println("refused\t" + refusal.toString().lines().findFirst().get());
            }
        }
    }

    /** Saves an array over the given memory, and answers with the values that the file holds. */
    static String write(File file, String dtype, int[] shape, String order, String algorithm, String hex)
            throws Exception {
        useFloatType(dtype);
        var type = Enum.valueOf(Nd4j.dataType().getDeclaringClass(), dtype);
        char letter = order.equals("f") ? 'f' : 'c';
        byte[] memory = HexFormat.of().parseHex(hex);
        INDArray array;
        if (memory.length == 0) {
            array = (INDArray) Nd4j.class.getMethod("create", type.getDeclaringClass(), long[].class)
                    .invoke(null, type, longs(shape));
        } else {
            DataBuffer buffer = Nd4j.createBuffer(new int[] {Arrays.stream(shape).reduce(1, (a, b) -> a * b)}, type);
            memory(buffer).put(memory);
            array = Nd4j.create(buffer, shape, Nd4j.getStrides(shape, letter), 0, letter);
        }
        if (order.equals("permuted")) {
            array = array.permute(IntStream.range(0, shape.length).map(i -> (i + 1) % shape.length).toArray());
        }
        String answer = describe(array);
        if (!algorithm.isEmpty()) {
            Nd4j.getCompressor().compressi(array, algorithm);
            if (!algorithm.equals("NOOP")) {
                answer = describe(Nd4j.getCompressor().decompress(array));
            }
        }
        if (file.getName().endsWith(".serde")) {
            BinarySerde.writeArrayToDisk(array, file);
        } else {
            Nd4j.saveBinary(array, file);
        }
        return answer;
    }

    static String read(File file, String dtype) throws Exception {
        useFloatType(dtype);
        INDArray array = file.getName().endsWith(".serde") ? BinarySerde.readFromDisk(file) : Nd4j.readBinary(file);
        return describe(array.isCompressed() ? Nd4j.getCompressor().decompress(array) : array);
    }

    static String algorithm(String text) {
        CompressionAlgorithm algorithm = CompressionAlgorithm.fromString(text);
        return algorithm.name() + "\t" + algorithm.ordinal();
    }

    /** Old versions decode every float to one process-wide type. */
    static void useFloatType(String dtype) {
        Nd4j.setDataType(Enum.valueOf(Nd4j.dataType().getDeclaringClass(), dtype.equals("DOUBLE") ? dtype : "FLOAT"));
    }

    /** The dtype, the shape and the elements' bytes in C order, taken from memory: getters round. */
    static String describe(INDArray array) throws Exception {
        long[] shape = longs(array.shape());
        long[] strides = longs(array.stride());
        long count = Arrays.stream(shape).reduce(1, (a, b) -> a * b);
        StringBuilder hex = new StringBuilder();
        for (long i = 0; i < count; i++) {
            long position = 0;
            long rest = i;
            for (int axis = shape.length - 1; axis >= 0; rest /= shape[axis--]) {
                position += rest % shape[axis] * strides[axis];
            }
            byte[] element = new byte[array.data().getElementSize()];
            memory(array.data()).get((int) position * element.length, element);
            hex.append(HexFormat.of().formatHex(element));
        }
        Object dtype = count == 0 ? INDArray.class.getMethod("dataType").invoke(array) : array.data().dataType();
        String extents = Arrays.stream(shape).mapToObj(Long::toString).collect(Collectors.joining(","));
        return ((Enum<?>) dtype).name() + "\t" + extents + "\t" + hex;
    }

    static ByteBuffer memory(DataBuffer buffer) {
        return new BytePointer(buffer.addressPointer()).capacity(buffer.length() * buffer.getElementSize()).asByteBuffer();
    }

    static long[] longs(Object array) {
        return IntStream.range(0, Array.getLength(array)).mapToLong(i -> Array.getLong(array, i)).toArray();
    }

    static int[] ints(String list) {
        return Arrays.stream(list.split(",")).filter(s -> !s.isEmpty()).mapToInt(Integer::parseInt).toArray();
    }
}
