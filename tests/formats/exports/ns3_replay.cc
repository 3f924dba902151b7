// Replay an ns-2 movement file in ns-3, and print x and y of every node at each of the given times.
#include <cstdio>
#include <string>

#include "ns3/mobility-model.h"
#include "ns3/node-container.h"
#include "ns3/ns2-mobility-helper.h"
#include "ns3/simulator.h"

static void Report(ns3::NodeContainer nodes) {
  for (uint32_t i = 0; i < nodes.GetN(); ++i) {
    ns3::Vector at = nodes.Get(i)->GetObject<ns3::MobilityModel>()->GetPosition();
    std::printf("%.6f %.6f\n", at.x, at.y);
  }
}

int main(int argc, char** argv) {  // FILE NODES TIME...
  ns3::NodeContainer nodes;
  nodes.Create(std::stoul(argv[2]));
  ns3::Ns2MobilityHelper(argv[1]).Install();
  for (int i = 3; i < argc; ++i) {
    ns3::Simulator::Schedule(ns3::Seconds(std::stod(argv[i])), &Report, nodes);
  }
  ns3::Simulator::Run();
  ns3::Simulator::Destroy();
}
