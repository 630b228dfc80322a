import ai.djl.mxnet.engine.MxDataType;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.DataType;
import ai.djl.util.passthrough.PassthroughNDManager;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Answers the `checkpoints` binary with DJL, which needs no engine for this. */
public class DjlFiles {
    public static void main(String[] args) throws Exception {
        for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).lines().toList()) {
            String[] job = line.split("\t");
            Stream<DataType> types = Arrays.stream(DataType.values());
            Stream<String> answer = switch (job[0]) {
                case "dtypes" -> types.map(type -> type.name() + " " + type.ordinal());
                case "mxnet-names" -> types.flatMap(DjlFiles::mxnetName);
                default -> resave(Path.of(job[1]), Path.of(job[2])).stream().map(DjlFiles::describe);
            };
            System.out.println(answer.collect(Collectors.joining("\t")));
        }
    }

    static Stream<String> mxnetName(DataType type) {
        try {
            return Stream.of(MxDataType.toMx(type) + " " + type.name());
        } catch (UnsupportedOperationException lacking) {
            return Stream.empty();
        }
    }

    static NDList resave(Path from, Path to) throws Exception {
        NDList list = NDList.decode(PassthroughNDManager.INSTANCE, Files.readAllBytes(from));
        Files.write(to, list.encode());
        return list;
    }

    static String describe(NDArray array) {
        ByteBuffer buffer = array.toByteBuffer();
        byte[] elements = new byte[buffer.rewind().remaining()];
        buffer.get(elements);
        String name = array.getName() == null ? "" : array.getName();
        return String.join(
                " ",
                HexFormat.of().formatHex(name.getBytes(StandardCharsets.UTF_8)),
                array.getDataType().name(),
                Arrays.stream(array.getShape().getShape()).mapToObj(Long::toString).collect(Collectors.joining(",")),
                HexFormat.of().formatHex(elements));
    }
}
