// Trains a small network for a few steps, and saves it with an input and its output.
//
// Usage: Dl4jNetwork.java FOLDER

import java.io.File;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.ActivationLayer;
import org.deeplearning4j.nn.conf.layers.BatchNormalization;
import org.deeplearning4j.nn.conf.layers.ConvolutionLayer;
import org.deeplearning4j.nn.conf.layers.DenseLayer;
import org.deeplearning4j.nn.conf.layers.OutputLayer;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.learning.config.Adam;

public class Dl4jNetwork {
    public static void main(String[] args) throws Exception {
        var configuration = new NeuralNetConfiguration.Builder()
                .seed(0)
                .updater(new Adam(0.01))
                .activation(Activation.IDENTITY)
                .list()
                .layer(new ConvolutionLayer.Builder(3, 2).nOut(4).build())
                .layer(new BatchNormalization.Builder().useLogStd(false).build())
                .layer(new ActivationLayer(Activation.RELU))
                .layer(new DenseLayer.Builder().nOut(5).activation(Activation.TANH).build())
                .layer(new OutputLayer.Builder().nOut(5).activation(Activation.SOFTMAX).build())
                .setInputType(InputType.convolutional(6, 6, 3))
                .build();
        var network = new MultiLayerNetwork(configuration);
        network.init();

        // Training moves the biases and the statistics from their first values, which are all alike.
        INDArray images = Nd4j.randn(new long[] {5, 3, 6, 6});
        for (int step = 0; step < 5; step++) {
            network.fit(images, Nd4j.eye(5));
        }
        network.save(new File(args[0], "dl4j-net.zip"));
        Nd4j.saveBinary(images, new File(args[0], "dl4j-images.bin"));
        Nd4j.saveBinary(network.output(images), new File(args[0], "dl4j-scores.bin"));
    }
}
