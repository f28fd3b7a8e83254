import java.util.*;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.*;
import org.apache.spark.util.StatCounter;
import scala.Tuple2;

/** Spark's RDD API as an entrant: {@code spark WORKLOAD SAMPLES RUNS [NAME=VALUE]...}, with scattered numbers as keys. */
public final class SparkEntrant {
  private SparkEntrant() {}

  public static void main(String[] args) {
    Map<String, String> params = new HashMap<>();
    Arrays.stream(args).skip(4).map(setting -> setting.split("=", 2)).forEach(pair -> params.put(pair[0], pair[1]));
    SparkConf conf = new SparkConf().setAppName("peer").set("spark.serializer", "org.apache.spark.serializer.KryoSerializer");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      List<Double> seconds = new ArrayList<>();
      String answer = null;
      for (int run = 0; run < Integer.parseInt(args[3]); run++) {
        long start = System.nanoTime();
        answer = run(spark, args[1], Long.parseLong(args[2]), params);
        seconds.add((System.nanoTime() - start) / 1e9);
      }
      System.out.println("{\"answer\": " + answer + ", \"seconds\": " + seconds + "}");
    }
  }

  private static String run(JavaSparkContext spark, String workload, long rows, Map<String, String> params) {
    long keys = Long.parseLong(params.getOrDefault("keys", "4294967296"));
    // Partitions of a million keys or so keep Spark's hash maps and sorts from spilling.
    int parts = spark.defaultParallelism() * (keys > 100_000 ? 8 : 1);
    JavaPairRDD<Long, Long> left = range(spark, rows, parts).mapToPair(i -> new Tuple2<>((i * 2654435761L & 0xffffffffL) % keys, i));
    switch (workload) {
      case "reduce-by-key":
        return countAndSum(left.reduceByKey(Long::sum).values(), "keys", "sum");
      case "join":
        JavaPairRDD<Long, Long> right = range(spark, keys, parts).mapToPair(j -> new Tuple2<>(j * 7919 % keys, j));
        return countAndSum(left.join(right).values().map(pair -> pair._1() + pair._2()), "rows", "sum");
      case "sort":
        return checksum(left.sortByKey().keys());
      case "wordcount":
        JavaRDD<String> words = spark.textFile(params.get("input")).flatMap(line -> Arrays.asList(line.split(" ")).iterator());
        return countAndSum(words.mapToPair(word -> new Tuple2<>(word, 1L)).reduceByKey(Long::sum).values(), "distinct", "words");
      default:
        return profile(spark.textFile(params.get("input"), parts));
    }
  }

  private static JavaRDD<Long> range(JavaSparkContext spark, long end, int parts) {
    return spark.sc().range(0, end, 1, parts).toJavaRDD().map(number -> (Long) number);
  }

  private static String countAndSum(JavaRDD<Long> values, String count, String sum) {
    long[] total = values.aggregate(new long[2], (so, value) -> new long[] {so[0] + 1, so[1] + value}, (a, b) -> new long[] {a[0] + b[0], a[1] + b[1]});
    return String.format("{\"%s\": %d, \"%s\": %d}", count, total[0], sum, total[1]);
  }

  private static String checksum(JavaRDD<Long> sorted) {
    JavaRDD<long[]> parts = sorted.mapPartitions(keys -> {
      long[] part = new long[3];
      keys.forEachRemaining(key -> {
        part[1] += key;
        part[2] += ++part[0] * key;
      });
      return List.of(part).iterator();
    });
    long rows = 0;
    long weighted = 0;
    for (long[] part : parts.collect()) {
      weighted += part[2] + rows * part[1];
      rows += part[0];
    }
    return String.format("{\"rows\": %d, \"checksum\": %d}", rows, weighted & ((1L << 53) - 1));
  }

  /** Splits at commas, which is enough for the benchmark's file and faster than a CSV parser. */
  private static String profile(JavaRDD<String> lines) {
    String header = lines.first();
    String[] names = header.split(",");
    JavaPairRDD<String, Long> fields = lines.filter(line -> !line.equals(header)).flatMapToPair(line -> {
      List<Tuple2<String, Long>> own = new ArrayList<>();
      for (String field : line.split(",", -1)) {
        own.add(new Tuple2<>((char) own.size() + field, 1L));
      }
      return own.iterator();
    });
    Column[] columns = fields.reduceByKey(Long::sum).aggregate(
        Arrays.stream(names).map(name -> new Column()).toArray(Column[]::new),
        (all, field) -> {
          all[field._1().charAt(0)].add(field._1().substring(1), field._2());
          return all;
        },
        (all, more) -> {
          Arrays.setAll(all, at -> all[at].merge(more[at]));
          return all;
        });
    StringJoiner profiles = new StringJoiner(", ");
    for (int at = 0; at < names.length; at++) {
      profiles.add("\"" + names[at] + "\": " + columns[at]);
    }
    return "{\"rows\": " + columns[0].rows + ", \"columns\": {" + profiles + "}}";
  }

  private static final class Column implements java.io.Serializable {
    private static final long serialVersionUID = 1;
    private final StatCounter numbers = new StatCounter();
    private long rows;
    private long distinct;
    private long empty;
    private long negative;
    private boolean hasText;

    void add(String value, long times) {
      rows += times;
      empty += value.isEmpty() ? times : 0;
      distinct += value.isEmpty() ? 0 : 1;
      if (!value.isEmpty() && !hasText) {
        try {
          double number = Double.parseDouble(value);
          negative += number < 0 ? times : 0;
          for (long time = 0; time < times; time++) {
            numbers.merge(number);
          }
        } catch (NumberFormatException notANumber) {
          hasText = true;
        }
      }
    }

    Column merge(Column other) {
      rows += other.rows;
      distinct += other.distinct;
      empty += other.empty;
      negative += other.negative;
      hasText |= other.hasText;
      numbers.merge(other.numbers);
      return this;
    }

    @Override
    public String toString() {
      String own = String.format(", \"negative\": %d, \"min\": %s, \"max\": %s, \"mean\": %s, \"stddev\": %s",
          negative, numbers.min(), numbers.max(), numbers.mean(), numbers.sampleStdev());
      return "{\"distinct\": " + distinct + ", \"empty\": " + empty + (hasText ? "" : own) + "}";
    }
  }
}
