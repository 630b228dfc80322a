import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.nd4j.linalg.api.buffer.DataBuffer;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.shape.Shape;
import org.nd4j.linalg.factory.Nd4j;

/**
 * Answers with ND4J 1.0.0-M2.1's static helpers: one line of standard output for each line of
 * standard input, which gives a dtype, a shape, strides and an order, separated by tabs.
 */
public class Nd4jShapes {
    public static void main(String[] args) throws Exception {
        for (String line : new String(System.in.readAllBytes()).lines().toList()) {
            String[] job = line.split("\t", -1);
            DataType dtype = DataType.valueOf(job[0]);
            long[] shape = longs(job[1]);
            long[] strides = longs(job[2]);
            char order = job[3].charAt(0);

            long ews = Shape.elementWiseStride(shape, strides, order == 'f');
            boolean empty = Shape.lengthOf(shape) == 0 && shape.length > 0;
            DataBuffer buffer = Shape.createShapeInformation(shape, strides, ews, order, dtype, empty);
            long[] words = buffer.asLong();
            System.out.println(Stream.of(
                            dtype.toInt(),
                            Arrays.toString(words),
                            Shape.length(words),
                            Shape.shapeIsScalar(shape),
                            Shape.isVector(shape),
                            Shape.isRowVectorShape(shape),
                            Shape.isColumnVectorShape(shape),
                            Shape.isMatrix(shape),
                            Shape.getOrder(shape, strides, 1),
                            empty ? "-" : Arrays.toString(Nd4j.getStrides(shape, order)))
                    .map(String::valueOf)
                    .collect(Collectors.joining("\t")));
        }
    }

    static long[] longs(String list) {
        return Arrays.stream(list.split(",")).filter(s -> !s.isEmpty()).mapToLong(Long::parseLong).toArray();
    }
}
