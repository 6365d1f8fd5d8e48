// Writes 5,000 bytes through a stream, and reads them back.
#include <fstream>
#include <string>

#include "case.h"

int main() {
    begin();
    std::ofstream out("data");
    out << std::string(5000, 'x') << std::flush; /* @write */
    std::string word;
    std::ifstream("data") >> word;
    EXPECT(word.size() == 5000);
    return MPI_Finalize();
}
